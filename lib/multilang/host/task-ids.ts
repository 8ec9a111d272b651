import { readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import type { FrameWriter } from '../codec/frame-writer.ts';
import type { ShellComponent } from '../shell-component.ts';

/** Outputs are routed only once their input is acked, so a reply has no task to name. */
const REPLY = '[]\nend\n';
const BUNDLE = 256;
const REPLIES = REPLY.repeat(BUNDLE);
const IMPORTS_STORM =
  /^(?:import storm\b(?!\.)|from storm import\b|require(?:_relative)?\b.*["'/]storm(?:\.rb)?["'])/m;

/**
 * Answers the emits that ask for task ids. Storm's Python and Ruby clients stop for each answer,
 * which costs more than all their other work, but they queue one that comes early. So they get
 * theirs in advance. Other clients, storm.js among them, would take that for an error.
 */
export class TaskIdReplies {
  private readonly writer: FrameWriter;
  private readonly early: boolean;
  private spare = 0;

  constructor(writer: FrameWriter, early: boolean) {
    this.writer = writer;
    this.early = early;
  }

  answer(): void {
    if (!this.early) return this.writer.sendFrames(REPLY);
    for (this.spare--; this.spare < 4 * BUNDLE; this.spare += BUNDLE)
      this.writer.sendFrames(REPLIES);
  }
}

/** Whether the component is a script that imports storm.py or storm.rb. */
export function usesBlockingClient({ command, args, cwd = '.' }: ShellComponent): boolean {
  const script = [command, ...args].find((word) => /\.(?:py|rb)$/.test(word));
  try {
    return script !== undefined && IMPORTS_STORM.test(readFileSync(resolve(cwd, script), 'utf8'));
  } catch {
    // If the script cannot be read, its interpreter will say so.
    return false;
  }
}
