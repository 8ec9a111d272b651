import { messageOf, show } from '../errors/show.ts';
import { isStormError, StormError } from '../errors/storm-error.ts';
import { isTopology, type Topology } from '../topology/topology.ts';

/** The topology of the module that `load` imports from `path`. */
export async function topologyOf(
  path: string,
  load: () => Promise<unknown>,
  params: unknown,
): Promise<Topology> {
  let exported: unknown;
  try {
    exported = defaultOf(await load());
    if (typeof exported === 'function') exported = await exported(params);
  } catch (cause) {
    if (isStormError(cause)) throw cause;
    const message = `${path} could not be loaded: ${messageOf(cause)}`;
    throw new StormError('LOAD_FAILED', message, { value: path, cause });
  }
  if (isTopology(exported)) return exported;
  const message = `the default export of ${path} must be a Topology, or a function that returns one, but it gave ${show(exported)}. End the file with "export default topology".`;
  throw new StormError('NOT_A_TOPOLOGY', message, { value: path });
}

/** An ES module that was compiled to CommonJS has its default export one level further down. */
function defaultOf(module: unknown): unknown {
  const exported = (module as { default?: { default?: unknown } }).default;
  return exported?.default ?? exported;
}
