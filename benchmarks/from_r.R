# Calls from R, beside the same calls in Python and the R package transport.
library(equiport)

best_time <- function(work, repeats = 5) {
  min(replicate(repeats, system.time(work(), gcFirst = TRUE)[["elapsed"]]))
}

policies <- motor_portfolio(1e6)
repair <- with(policies, fair_score(premium, sex, exposure))
reticulate::py_run_string("
import timeit, equiport as eq
p = eq.datasets.motor_portfolio(10**6)
repair = eq.FairScore().fit(p.premium, p.sex, p.exposure)
def best(call): return min(timeit.repeat(call, number=1, repeat=5, globals=globals()))
def echo(content): return bytearray(content)
")
main <- reticulate::import_main()
round_trip <- function(names) {
  best_time(function() {
    for (x in lapply(policies[names], function(column) as.vector(unclass(column)))) {
      readBin(main$echo(writeBin(x, raw())), typeof(x), length(x))
    }
  })
}
race <- function(name, work, python, names) {
  allowed <- main$best(python) + 2 * round_trip(names)
  cat(sprintf("| %s | %.0f ms | %.0f ms |\n", name, 1000 * best_time(work), 1000 * allowed))
}

cat("| A million rows | From R | Target: Python plus two round trips |\n|---|---|---|\n")
all_three <- c("premium", "sex", "exposure")
race(
  "`unfairness`", function() unfairness(policies$premium, policies$sex, policies$exposure),
  "eq.unfairness(p.premium, p.sex, sample_weight=p.exposure)", all_three
)
race(
  "`fair_score`", function() fair_score(policies$premium, policies$sex, policies$exposure),
  "eq.FairScore().fit(p.premium, p.sex, p.exposure)", all_three
)
race(
  "`predict`", function() predict(repair, policies$premium, policies$sex),
  "repair.transform(p.premium, p.sex)", c("premium", "sex")
)
policies$chance <- with(policies, power / (70 + power))
reticulate::py_run_string("p['chance'] = p.power / (70 + p.power)")
race(
  "`blind_score`", function() with(policies, blind_score(premium, chance, exposure)),
  "eq.BlindScore().fit(p.premium, p.chance, p.exposure)", c("premium", "chance", "exposure")
)
race(
  "`audit`", function() with(policies, audit(premium, sex, exposure)),
  "eq.audit(p.premium, p.sex, sample_weight=p.exposure)", all_three
)
race(
  "`frontier`", function() with(policies, frontier(premium, sex, exposure)),
  "eq.frontier(p.premium, p.sex, sample_weight=p.exposure)", all_three
)

set.seed(1)
x <- matrix(rnorm(10000), 5000)
y <- matrix(rnorm(10000, 1), 5000)
masses <- replicate(2, proportions(runif(5000, 0.05, 1)), simplify = FALSE)
ours <- best_time(function() solve_points(x, y, masses[[1]], masses[[2]]))
peer <- system.time({
  patterns <- Map(transport::wpp, list(x, y), masses)
  plan <- transport::transport(patterns[[1]], patterns[[2]], p = 2, method = "networkflow")
})[["elapsed"]]
optimum <- sum(plan$mass * rowSums((x[plan$from, ] - y[plan$to, ])^2))
stopifnot(abs(solve_points(x, y, masses[[1]], masses[[2]])$cost / optimum - 1) < 1e-9)
cat(sprintf("\n5,000 points a side: %.0f ms, transport %.1f s, %.0fx\n", 1000 * ours, peer, peer / ours))
