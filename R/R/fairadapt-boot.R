#' Bootstrap of the adaptation
#'
#' Adapts `test.data`, or without it `train.data`, many times over.
#'
#' @inheritParams fairadapt
#' @param keep.object Whether to keep every fit, which `predict` needs.
#' @param n.boot The number of replicates.
#' @param rand.mode `"finsamp"` refits on resampled rows, `"quant"` redraws the
#'   random choices within ties, and `"both"` does both.
#' @param test.seed The seed of those random choices. Resampling follows `set.seed`.
#' @param ... Passed to [fairadapt()].
#' @return An object of class `fairadaptBoot`; from `predict`, a list of data frames.
#' @examples
#' policies <- motor_portfolio(500)[c("sex", "power", "premium")]
#' fairadaptBoot(premium ~ ., "sex", train.data = policies, top.ord = names(policies), n.boot = 3)
#' @export
fairadaptBoot <- function(formula, prot.attr, adj.mat, train.data, test.data = NULL,
                          cfd.mat = NULL, top.ord = NULL, res.vars = NULL,
                          quant.method = rangerQuants, keep.object = FALSE, n.boot = 100,
                          rand.mode = c("finsamp", "quant", "both"), test.seed = 2022, ...,
                          weights = NULL) {
  if (missing(adj.mat)) adj.mat <- NULL
  x <- list(
    rand.mode = match.arg(rand.mode), n.boot = n.boot, keep.object = keep.object,
    prot.attr = prot.attr, adj.mat = adj.mat, res.vars = res.vars, cfd.mat = cfd.mat,
    top.ord = top.ord, adapt.test = list(), boot.ind = list(),
    fairadapt = if (keep.object) list(), boot.call = match.call(), formula = formula
  )
  nodes <- intersect(c(colnames(adj.mat), top.ord), names(train.data))
  for (k in seq_len(n.boot)) {
    rows <- if (x$rand.mode == "quant") seq_len(nrow(train.data)) else resample(train.data, nodes)
    x$last.mod <- fairadapt(
      formula, prot.attr, adj.mat, train.data[rows, ],
      if (is.null(test.data)) train.data else test.data, cfd.mat, top.ord, res.vars, quant.method,
      ...,
      weights = weights[rows], seed = test.seed + k * (x$rand.mode != "finsamp")
    )
    x$adapt.test[[k]] <- x$last.mod$adapt.test
    x$boot.ind[[k]] <- rows
    if (keep.object) x$fairadapt[[k]] <- x$last.mod
  }
  structure(x, class = "fairadaptBoot")
}

# A level that the draw misses keeps one row, or rows with that level could not be adapted.
resample <- function(data, nodes) {
  rows <- sample.int(nrow(data), replace = TRUE)
  for (column in Filter(function(x) !is.numeric(unclass(x)) || is.factor(x), as.list(data)[nodes])) {
    rows <- c(rows, which(!duplicated(column) & !column %in% column[rows]))
  }
  rows
}

#' @rdname fairadaptBoot
#' @export
predict.fairadaptBoot <- function(object, newdata, ...) {
  if (!object$keep.object) stop("predict needs keep.object = TRUE", call. = FALSE)
  lapply(object$fairadapt, predict, newdata = newdata)
}

#' @export
summary.fairadaptBoot <- function(object, ...) {
  fields <- c("boot.call", "n.boot", "rand.mode", "keep.object", "prot.attr", "res.vars")
  sizes <- summary(object$last.mod)[c("attr.lvls", "train.samp", "test.samp", "adapt.vars")]
  structure(c(unclass(object)[fields], sizes), class = "summary.fairadaptBoot")
}

#' @export
print.summary.fairadaptBoot <- function(x, ...) {
  describe(x$boot.call, list(
    Replicates = x$n.boot, Randomness = x$rand.mode, `Protected attribute` = x$prot.attr,
    Levels = x$attr.lvls, Resolving = x$res.vars, Adapted = x$adapt.vars
  ))
  invisible(x)
}

#' @export
print.fairadaptBoot <- function(x, ...) {
  print(summary(x))
  invisible(x)
}
