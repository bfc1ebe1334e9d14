#' Measure unfairness
#'
#' `unfairness` is the largest distance from a group's scores to the pooled
#' scores, summed over attributes. `price_of_fairness` is the least mean squared
#' change that gives all groups one distribution. `audit` gives every measure for
#' every group.
#'
#' @param scores A numeric vector.
#' @param groups A vector, or a data frame of several attributes.
#' @param weights Exposures or other weights.
#' @param metric `"wasserstein"`, `"ks"`, `"tv"` or `"parity"`.
#' @param ... `p`, `threshold`, `bins` (an integer) or `intersection`, as in Python.
#' @param outcome What the score predicts, in its unit, for actual over expected.
#' @return A number; for `audit`, a list whose `groups` is a data frame.
#' @examples
#' policies <- motor_portfolio(2000)
#' with(policies, unfairness(premium, sex, exposure))
#' audit(policies$premium, policies["sex"])$groups
#' @export
unfairness <- function(scores, groups, weights = NULL, metric = "wasserstein", ...) {
  py(
    "unfairness", packed(scores), packed(groups),
    sample_weight = packed(weights), metric = metric, ...
  )
}

#' @rdname unfairness
#' @export
price_of_fairness <- function(scores, groups, weights = NULL) {
  py("price_of_fairness", packed(scores), packed(groups), sample_weight = packed(weights))
}

#' @rdname unfairness
#' @export
audit <- function(scores, groups, weights = NULL, outcome = NULL) {
  result <- py(
    "audit", packed(scores), packed(groups),
    sample_weight = packed(weights), outcome = packed(outcome)
  )
  structure(result, class = "equiport_audit")
}

#' @export
print.equiport_audit <- function(x, ...) {
  print(x$groups, ...)
  print(unlist(c(x$unfairness, x["price_of_fairness"])), ...)
  invisible(x)
}

#' Repair scores
#'
#' Gives every group the same distribution of scores with the least mean squared
#' change. On the rows fitted, the weighted total is kept.
#'
#' @inheritParams unfairness
#' @param epsilon The share of the original score to keep.
#' @param object A fitted repair.
#' @param ... For `fair_score`, `domain` or `max_knots` (an integer), as in Python.
#' @return A model; from `predict`, the repaired scores.
#' @examples
#' repair <- fair_score(c(100, 200, 200, 400), c("F", "F", "M", "M"))
#' predict(repair, 200, "F")
#' @export
fair_score <- function(scores, groups, weights = NULL, epsilon = 0, ...) {
  fit_model("FairScore", list(epsilon = epsilon, ...), scores, groups, weights)
}

#' @rdname fair_score
#' @importFrom stats predict
#' @export
predict.equiport_FairScore <- function(object, scores, groups, ...) { # nolint: object_name_linter.
  py("transform", packed(scores), packed(groups), model = object)
}

#' A synthetic motor portfolio
#'
#' Policies from a known causal model, whose premium differs by sex without using it.
#'
#' @param rows,seed The number of policies, and the seed that determines them.
#' @param set_sex `"female"` or `"male"` for the same people's true counterfactuals.
#' @return A data frame.
#' @examples
#' head(motor_portfolio(100))
#' @export
motor_portfolio <- function(rows = 100000, seed = 0, set_sex = NULL) {
  py("datasets.motor_portfolio", as.integer(rows), seed = as.integer(seed), set_sex = set_sex)
}
