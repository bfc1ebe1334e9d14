complete_graph <- function(order) {
  1 * structure(outer(seq_along(order), seq_along(order), `<`), dimnames = list(order, order))
}

confounded_pairs <- function(cfd.mat) {
  if (is.null(cfd.mat)) {
    return(list())
  }
  if (is.null(colnames(cfd.mat)) || !isSymmetric(cfd.mat)) {
    stop("cfd.mat must be symmetric, and have names", call. = FALSE)
  }
  pairs <- which(cfd.mat != 0 & upper.tri(cfd.mat), arr.ind = TRUE)
  lapply(seq_len(nrow(pairs)), function(k) as.list(colnames(cfd.mat)[pairs[k, ]]))
}

#' The causal graph
#'
#' Confounding is drawn dashed, and resolving variables red.
#'
#' @inheritParams fairadapt
#' @param x The result of [fairadapt()].
#' @param ... Passed to igraph's `plot`.
#' @return An igraph.
#' @examples
#' nodes <- c("sex", "premium")
#' graphModel(matrix(c(0, 0, 1, 0), 2, dimnames = list(nodes, nodes)))
#' @export
graphModel <- function(adj.mat, cfd.mat = NULL, res.vars = NULL) {
  nodes <- names(as_graph(adj.mat))
  graph <- igraph::graph_from_adjacency_matrix(1 * adj.mat[nodes, nodes, drop = FALSE])
  graph <- igraph::set_edge_attr(graph, "lty", value = "solid")
  for (pair in lapply(confounded_pairs(cfd.mat), unlist)) {
    graph <- igraph::add_edges(graph, c(pair, rev(pair)), lty = "dashed")
  }
  igraph::set_vertex_attr(graph, "color", value = ifelse(nodes %in% res.vars, "red", "white"))
}

#' @rdname graphModel
#' @export
visualizeGraph <- function(x, ...) {
  graphics::plot(x$graph, ...)
  invisible(x$graph)
}
