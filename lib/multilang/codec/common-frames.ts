import { readJson } from './read-json.ts';

const ANCHOR = String.raw`"anchors": ?\["(\d+)"\]`;
// V8 copies a substring of up to 12 characters. A longer one would keep its whole chunk in memory.
const SHORT_TEXT = String.raw`"([^"\\]{0,12})"`;
const TUPLE = String.raw`"tuple": ?(?:\[${SHORT_TEXT}\]|(\[[^[\]]*\]))`;
const NO_TASK_IDS = `(, ?"need_task_ids": ?false)?`;
const EMIT = new RegExp(
  String.raw`^\n\{"command": ?"emit", ?(?:${ANCHOR}, ?)?${TUPLE}(?:, ?${ANCHOR})?${NO_TASK_IDS}\}$`,
);
const ACK = /^\n\{"command": ?"ack", ?"id": ?"(\d+)"\}$/;

/**
 * Reads an ack, or an emit of flat fields with one anchor, as the well-known clients write them.
 * These are nearly all that a host reads, and `JSON.parse` takes three times as long over them.
 * Returns undefined for any other frame. `frame` starts with the line break before it.
 */
export function readCommonFrame(frame: string): object | undefined {
  const emit = EMIT.exec(frame);
  if (!emit) {
    const ack = ACK.exec(frame);
    return ack ? { command: 'ack', id: ack[1] } : undefined;
  }
  const anchor = emit[4] ?? emit[1];
  if (anchor === undefined) return undefined;
  let tuple: unknown;
  try {
    tuple = emit[3] === undefined ? [emit[2]] : readJson(emit[3]);
  } catch {
    return undefined;
  }
  return emit[5] === undefined
    ? { command: 'emit', anchors: [anchor], tuple }
    : { command: 'emit', anchors: [anchor], tuple, need_task_ids: false };
}
