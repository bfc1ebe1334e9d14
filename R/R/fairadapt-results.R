#' Results of an adaptation
#'
#' `adaptedData` returns the adapted rows, and `fairTwins` some rows beside their
#' adapted values. `quantFit` returns each adapted column's cross-validated
#' pinball loss at the quartiles, or Brier score for an unordered factor.
#'
#' @param x The result of [fairadapt()]; for `adaptedData`, also of [fairadaptBoot()].
#' @param train Whether to return the training rows or the test rows.
#' @param train.id,test.id Row numbers; `test.id` takes precedence.
#' @param cols The columns to show.
#' @param ... Unused.
#' @return A data frame, a list of them for a bootstrap, or a named vector.
#' @examples
#' policies <- motor_portfolio(500)[c("sex", "power", "premium")]
#' adaptation <- fairadapt(premium ~ ., "sex",
#'   train.data = policies, top.ord = names(policies), eval.qfit = 2
#' )
#' head(adaptedData(adaptation))
#' quantFit(adaptation)
#' @export
adaptedData <- function(x, train = TRUE) {
  if (!train) {
    return(x$adapt.test)
  }
  if (!inherits(x, "fairadaptBoot")) {
    return(x$adapt.train)
  }
  if (!x$keep.object) stop("the training rows need keep.object = TRUE", call. = FALSE)
  lapply(x$fairadapt, adaptedData)
}

#' @rdname adaptedData
#' @export
fairTwins <- function(x, train.id = seq_len(nrow(x$train)), test.id = NULL, cols = NULL) {
  in_train <- is.null(test.id)
  rows <- if (in_train) train.id else test.id
  before <- as.data.frame(if (in_train) x$train else x$test)
  after <- as.data.frame(adaptedData(x, in_train))
  if (is.numeric(rows) && any(rows > nrow(before))) stop("there is no such row", call. = FALSE)
  require_columns(after, cols, "the adapted data")
  twins <- before[rows, x$prot.attr, drop = FALSE]
  for (name in setdiff(if (is.null(cols)) names(after) else cols, x$prot.attr)) {
    twins[[name]] <- before[[name]][rows]
    twins[[paste0(name, "_adapted")]] <- after[[name]][rows]
  }
  twins
}

#' @rdname adaptedData
#' @export
quantFit <- function(x, ...) {
  if (is.null(x$q.fit)) stop("call fairadapt with eval.qfit, a number of folds", call. = FALSE)
  x$q.fit
}

numeric_outcome <- function(x, data) {
  outcome <- data[[outcome_of(x$formula)]]
  if (is.character(outcome)) outcome <- factor(outcome, sort(unique(x$train[[1]])))
  as.double(outcome) - is.factor(outcome)
}

#' @export
summary.fairadapt <- function(object, ...) {
  weights <- if (is.null(object$weights)) 1 else object$weights
  gap <- function(data) {
    outcome <- numeric_outcome(object, data)
    stats::weighted.mean(outcome, weights * object$base.ind) -
      stats::weighted.mean(outcome, weights * !object$base.ind)
  }
  kept <- c("formula", "prot.attr", "attr.lvls", "res.vars", "adapt.call", "quant.method")
  found <- list(
    train.samp = nrow(object$train), test.samp = NROW(object$test), adapt.vars = names(object$moved),
    tv.start = gap(object$train), tv.end = gap(object$adapt.train)
  )
  structure(c(unclass(object)[kept], found), class = "summary.fairadapt")
}

describe <- function(call, lines) {
  cat("Call:", deparse(call, nlines = 6), "", sep = "\n")
  lines <- Filter(length, lines)
  cat(paste(format(paste0(names(lines), ":")), vapply(lines, toString, "")), sep = "\n")
}

#' @export
print.summary.fairadapt <- function(x, ...) {
  describe(x$adapt.call, list(
    `Protected attribute` = x$prot.attr, Levels = x$attr.lvls, Resolving = x$res.vars,
    Adapted = x$adapt.vars, Method = x$quant.method, `Training rows` = x$train.samp,
    `Test rows` = x$test.samp, `Outcome gap before` = signif(x$tv.start, 4),
    `Outcome gap after` = signif(x$tv.end, 4)
  ))
  invisible(x)
}

#' @export
print.fairadapt <- function(x, ...) {
  describe(x$adapt.call, list(Adapted = names(x$moved), Baseline = x$base.lvl))
  invisible(x)
}
