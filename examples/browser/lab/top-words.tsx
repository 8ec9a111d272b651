import type { VNode } from 'preact';
import { plural, sum, whole } from '../../../lib/dashboard/model/format.ts';
import { colorAt } from '../../../lib/dashboard/view/palette.ts';

interface Props {
  readonly counts: ReadonlyMap<string, readonly number[]>;
  readonly followed: string;
  readonly onFollow: (word: string) => void;
}

const SHOWN = 10;

export function TopWords({ counts, followed, onFollow }: Props): VNode {
  const top = Array.from(counts, ([word, pieces]) => ({ word, pieces, total: sum(pieces) }))
    .sort((a, b) => b.total - a.total)
    .slice(0, SHOWN);
  return (
    <div class="top-words">
      <h2>Top words</h2>
      <small>Coloured by the task that counted. Pick one to follow it.</small>
      <ol>
        {top.map(({ word, pieces, total }) => (
          <li key={word} data-word={word}>
            <button aria-pressed={word === followed} title={word} onClick={() => onFollow(word)}>
              <span class="word">{word}</span>
              <span class="pieces">
                {pieces.map(
                  (count, task) =>
                    count > 0 && (
                      <i
                        key={task}
                        style={{
                          width: `${(100 * count) / top[0]!.total}%`,
                          background: colorAt(task),
                        }}
                      />
                    ),
                )}
              </span>
              <b>{whole(total)}</b>
              <small>{plural(pieces.filter(Boolean).length, 'task')}</small>
            </button>
          </li>
        ))}
      </ol>
    </div>
  );
}
