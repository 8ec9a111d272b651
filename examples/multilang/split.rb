require_relative 'bolt'

Bolt.run { |sentence| sentence.split.map { |word| [word] } }
