#' @importFrom ggplot2 autoplot .data
#' @export
ggplot2::autoplot

#' Plots
#'
#' For an adaptation, the outcome by group: bars if it has two values, else
#' densities. For an audit, the groups' means. For effects, their means and intervals.
#'
#' @param x,object An adaptation, an audit or counterfactual effects.
#' @param when `"after"` or `"before"` the adaptation.
#' @param ... Unused.
#' @return A ggplot.
#' @examples
#' policies <- motor_portfolio(500)[c("sex", "power", "premium")]
#' autoplot(fairadapt(premium ~ ., "sex", train.data = policies, top.ord = names(policies)))
#' @export
autoplot.fairadapt <- function(object, when = c("after", "before"), ...) {
  when <- match.arg(when)
  data <- if (when == "after") object$adapt.train else object$train
  group <- factor(object$train[[object$prot.attr]])
  weight <- if (is.null(object$weights)) rep(1, nrow(data)) else object$weights
  rows <- data.frame(y = data[[1]], group, weight = weight / stats::ave(weight, group, FUN = sum))
  base <- ggplot2::ggplot(rows, ggplot2::aes(weight = .data$weight)) +
    ggplot2::ggtitle(paste(names(data)[1], when, "adaptation"))
  if (length(unique(object$train[[1]])) <= 2 || !is.numeric(rows$y)) {
    base + ggplot2::geom_bar(ggplot2::aes(.data$group, fill = factor(.data$y))) +
      ggplot2::labs(x = object$prot.attr, y = "share", fill = names(data)[1])
  } else {
    base + ggplot2::geom_density(ggplot2::aes(.data$y, fill = .data$group), alpha = 0.4) +
      ggplot2::labs(x = names(data)[1], fill = object$prot.attr)
  }
}

#' @rdname autoplot.fairadapt
#' @export
plot.fairadapt <- function(x, when = "after", ...) {
  invisible(print(autoplot(x, when)))
}

#' @rdname autoplot.fairadapt
#' @export
autoplot.equiport_audit <- function(object, ...) {
  intervals <- if (object$resamples > 0) {
    ggplot2::geom_linerange(ggplot2::aes(xmin = .data$mean_low, xmax = .data$mean_high), na.rm = TRUE)
  }
  ggplot2::ggplot(object$groups, ggplot2::aes(.data$mean, .data$group)) +
    ggplot2::geom_vline(xintercept = object$mean, linetype = "dashed") +
    ggplot2::geom_point() +
    intervals +
    ggplot2::facet_wrap("attribute", ncol = 1, scales = "free_y")
}

#' @rdname autoplot.fairadapt
#' @export
autoplot.equiport_effects <- function(object, ...) {
  ggplot2::ggplot(object$summary, ggplot2::aes(.data$estimate, .data$name)) +
    ggplot2::geom_pointrange(ggplot2::aes(xmin = .data$low, xmax = .data$high)) +
    ggplot2::labs(y = NULL)
}
