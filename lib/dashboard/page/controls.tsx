import type { ComponentChildren, VNode } from 'preact';
import { useId, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { messageOf } from '../../errors/show.ts';
import type { Description } from '../../graph/description.ts';
import type { Parallelism } from '../../graph/plan.ts';
import type { Metrics } from '../../runtime/metrics.ts';
import { plural } from '../model/format.ts';
import { isOver } from '../model/trend.ts';
import { act, type Action } from './connection.ts';

interface Props {
  readonly description: Description;
  readonly metrics: Metrics;
  readonly offline: boolean;
}

export function Controls({ description, metrics, offline }: Props): VNode {
  const { status, name } = metrics;
  const [asking, ask] = useState<Action>();
  const [error, setError] = useState('');
  const gone = offline || isOver(status);
  const steady = !gone && (status === 'active' || status === 'inactive');
  const close = (): void => ask(undefined);
  const toggle = (): void => {
    setError('');
    act(status === 'inactive' ? 'activate' : 'deactivate').catch((cause) =>
      setError(messageOf(cause)),
    );
  };
  return (
    <div class="controls">
      {error && (
        <p class="alert" role="alert">
          {error}
        </p>
      )}
      <button disabled={!steady} class={status === 'inactive' ? 'primary' : ''} onClick={toggle}>
        {status === 'inactive' ? 'Activate' : 'Deactivate'}
      </button>
      <button disabled={!steady} onClick={() => ask('rebalance')}>
        Rebalance
      </button>
      <button
        disabled={gone}
        class="danger"
        onClick={() => ask(status === 'stopping' ? 'kill' : 'stop')}
      >
        {status === 'stopping' ? 'Kill' : 'Stop'}
      </button>
      {asking === 'rebalance' && (
        <Rebalance description={description} metrics={metrics} onClose={close} />
      )}
      {asking === 'stop' && (
        <Dialog verb="Stop" name={name} onSubmit={() => act('stop')} onClose={close}>
          <p class="muted">The spouts stop reading, open trees finish, and the run ends.</p>
        </Dialog>
      )}
      {asking === 'kill' && (
        <Dialog verb="Kill" name={name} onSubmit={() => act('kill')} onClose={close}>
          <p class="muted">The run ends at once. Its open trees stay unacked.</p>
        </Dialog>
      )}
    </div>
  );
}

function Rebalance({
  description,
  metrics,
  onClose,
}: Omit<Props, 'offline'> & { onClose: () => void }): VNode {
  const { workers } = metrics.plan;
  const placed = workers.flatMap(({ executors }) => executors);
  const movable = description.components.filter(({ kind }) => kind !== 'input');
  const read = (form: FormData): Parallelism => {
    const counts = form.getAll('executors').map(Number);
    return {
      workers: Number(form.get('workers')),
      executors: Object.fromEntries(movable.map(({ id }, index) => [id, counts[index]!])),
    };
  };
  return (
    <Dialog
      verb="Rebalance"
      name={metrics.name}
      onSubmit={(form) => act('rebalance', read(form))}
      onClose={onClose}
    >
      <p class="muted">
        Set the workers, and each component's executors. Tasks move with their state.
      </p>
      <div class="fields">
        <label>
          <b>Workers</b>
          <input type="number" name="workers" required min={1} defaultValue={workers.length} />
        </label>
        {movable.map(({ id, tasks }) => (
          <label>
            <span>
              {id} <small>{plural(tasks, 'task')}</small>
            </span>
            <input
              type="number"
              name="executors"
              required
              min={1}
              max={tasks}
              defaultValue={placed.filter(({ component }) => component === id).length}
            />
          </label>
        ))}
      </div>
    </Dialog>
  );
}

interface DialogProps {
  readonly verb: string;
  readonly name: string;
  readonly children: ComponentChildren;
  readonly onSubmit: (form: FormData) => Promise<void>;
  readonly onClose: () => void;
}

function Dialog({ verb, name, children, onSubmit, onClose }: DialogProps): VNode {
  const ref = useRef<HTMLDialogElement>(null);
  const title = useId();
  const [state, setState] = useState<{ busy?: true; error?: string }>({});
  useLayoutEffect(() => ref.current!.showModal(), []);
  const close = (): void => ref.current?.close();
  const submit = (event: Event): void => {
    event.preventDefault();
    setState({ busy: true });
    onSubmit(new FormData(event.target as HTMLFormElement)).then(close, (cause) =>
      setState({ error: messageOf(cause) }),
    );
  };
  return (
    <dialog class="card" ref={ref} aria-labelledby={title} onClose={onClose}>
      <form onSubmit={submit}>
        <h2 id={title}>
          {verb} {name}
        </h2>
        {children}
        {state.error && (
          <p class="alert" role="alert">
            {state.error}
          </p>
        )}
        <div class="controls">
          <button type="button" onClick={close}>
            Close
          </button>
          <button class="primary" disabled={state.busy}>
            {verb}
          </button>
        </div>
      </form>
    </dialog>
  );
}
