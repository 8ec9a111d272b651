# A multilang client for R. A bolt is one function of the tuple:
#
#   source("bolt.R")
#   run_bolt(function(tuple) toupper(tuple[[1]]))
#
# `tuple` is a list of the input's fields, named if the host gives their names. The function returns
# its outputs: a vector (one tuple of one field for each element), a data frame (one tuple for each
# row), a list (one tuple for each element), or NULL. The outputs are anchored and the input is
# acked; an error fails it. Whatever the function prints goes to the host's log.

run_bolt <- function(process) {
  if (!l10n_info()[["UTF-8"]]) Sys.setlocale("LC_CTYPE", "C.UTF-8")
  input <- file("stdin", open = "r")

  receive <- function() {
    lines <- character()
    repeat {
      line <- readLines(input, n = 1, encoding = "UTF-8")
      if (length(line) == 0) return(NULL)
      if (line == "end") break
      lines <- c(lines, line)
    }
    rjson::fromJSON(paste(lines, collapse = "\n"), simplify = FALSE)
  }

  send <- function(messages) {
    cat(paste0(vapply(messages, rjson::toJSON, ""), "\nend\n"), sep = "")
    flush(stdout())
  }

  as_tuples <- function(outputs) {
    if (is.data.frame(outputs)) {
      outputs <- lapply(seq_len(nrow(outputs)), function(row) outputs[row, , drop = FALSE])
    }
    as_field <- function(field) {
      if (is.atomic(field) && length(field) == 1 && is.na(field)) return(NULL)
      if (is.object(field) && is.atomic(field)) as.character(field) else field
    }
    lapply(unname(as.list(outputs)), function(output) lapply(unname(as.list(output)), as_field))
  }

  answer <- function(id, tuple) {
    printed <- utils::capture.output(outputs <- process(tuple))
    logs <- lapply(printed, function(line) list(command = "log", msg = line))
    emits <- lapply(as_tuples(outputs), function(fields) {
      list(command = "emit", anchors = list(id), tuple = fields, need_task_ids = FALSE)
    })
    c(logs, emits, list(list(command = "ack", id = id)))
  }

  handshake <- receive()
  file.create(file.path(handshake$pidDir, Sys.getpid()))
  send(list(list(pid = Sys.getpid())))
  field_names <- handshake$context[["source->stream->fields"]]

  while (!is.null(message <- receive())) {
    if (message$stream == "__heartbeat") {
      send(list(list(command = "sync")))
    } else if (message$stream == "__tick") {
      send(list(list(command = "ack", id = message$id)))
    } else {
      tuple <- message$tuple
      names(tuple) <- unlist(field_names[[message$comp]][[message$stream]])
      send(tryCatch(answer(message$id, tuple), error = function(error) {
        list(
          list(command = "error", msg = conditionMessage(error)),
          list(command = "fail", id = message$id)
        )
      }))
    }
  }
}
