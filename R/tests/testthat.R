library(testthat)
library(equiport)

test_check("equiport")
