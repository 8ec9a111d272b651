source("bolt.R")

run_bolt(function(tuple) strsplit(trimws(tuple[[1]]), "\\s+")[[1]])
