# A multilang client for Ruby. A bolt is one block of the tuple's fields:
#
#   Bolt.run { |sentence| sentence.split.map { |word| [word] } }
#
# The block returns its outputs, each an array of fields, or nil. They are anchored and the input is
# acked; an exception fails it. Whatever the block prints goes to stderr.

require 'json'

module Bolt
  class << self
    def run(&process)
      $stdout = $stderr
      STDIN.set_encoding('UTF-8')
      File.write(File.join(receive['pidDir'], Process.pid.to_s), '')
      reply frames(pid: Process.pid)
      while (message = receive)
        reply answer(message, process)
      end
    end

    private

    def receive
      frame = STDIN.gets("\nend\n", chomp: true)
      frame && JSON.parse(frame, allow_nan: true)
    end

    def reply(text)
      STDOUT.write(text)
      STDOUT.flush
    end

    def frames(*messages)
      messages.map { |message| "#{JSON.generate(message, allow_nan: true)}\nend\n" }.join
    end

    def answer(message, process)
      id = message['id']
      return frames(command: 'sync') if message['stream'] == '__heartbeat'

      outputs = process.call(*message['tuple']) unless message['stream'] == '__tick'
      emits = (outputs || []).map do |fields|
        { command: 'emit', anchors: [id], tuple: fields, need_task_ids: false }
      end
      frames(*emits, { command: 'ack', id: id })
    rescue StandardError => e
      frames({ command: 'error', msg: e.full_message(highlight: false) }, { command: 'fail', id: id })
    end
  end
end
