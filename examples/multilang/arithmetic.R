source("bolt.R")

run_bolt(function(tuple) {
  data.frame(operation = c("sum", "difference"), result = c(tuple$a + tuple$b, tuple$a - tuple$b))
})
