import { once } from 'node:events';
import { createServer, type AddressInfo, type Socket } from 'node:net';
import { Command } from 'commander';
import { killTopology, listTopologies, submitTopology, topologyStatus } from 'rxstorm/storm';
import thrift from 'thrift';
import { expect, onTestFinished, test, vi } from 'vitest';
import { addStormCommands } from '../../lib/cli/storm-commands.ts';
import * as api from '../../lib/storm/nimbus/api.ts';
import { parseSeeds } from '../../lib/storm/nimbus/client.ts';
import { string, struct } from '../../lib/storm/nimbus/shapes.ts';

async function listen(onSocket: (socket: Socket) => void) {
  const server = createServer((socket) => onSocket(socket.on('error', () => {})));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  const { port } = server.address() as AddressInfo;
  return { port, address: `127.0.0.1:${port}`, close: () => once(server.close(), 'close') };
}

/** A Nimbus that answers by method name. An Error stands for the method's first exception. */
function nimbusWith(answers: Record<string, (args: never) => unknown>) {
  const { TBinaryProtocol, TFramedTransport } = thrift;
  const methods = Object.values(api).filter((each) => 'raises' in each) as api.Method<
    unknown,
    unknown
  >[];
  return listen((socket) => {
    const answer = (frame: thrift.TFramedTransport) => {
      const call = new TBinaryProtocol(frame);
      const { fname } = call.readMessageBegin();
      const method = methods.find(({ name }) => name === fname)!;
      const result = answers[fname]!(method.args.read(call) as never);
      const transport = new TFramedTransport(undefined, (bytes) => socket.write(bytes!));
      const reply = new TBinaryProtocol(transport);
      reply.writeMessageBegin(fname, 2, 0);
      struct(
        {},
        { result: [0, method.result], error: [1, struct({ message: [1, string] })] },
      ).write(reply, result instanceof Error ? { error: result } : { result });
      transport.flush();
    };
    socket.on('data', TFramedTransport.receiver(answer, 0));
  });
}

const summary = {
  id: 'a-1',
  name: 'a',
  tasks: 4,
  executors: 3,
  workers: 1,
  uptimeSeconds: 300,
  status: 'ACTIVE',
};
const node = (port: number, isLeader: boolean) => ({ host: '127.0.0.1', port, isLeader });
const lone = (topologies = [summary]) => ({ topologies, nimbuses: [node(1, true)] });
const executor = (component: string, first: number, last: number) => ({
  component,
  tasks: { first, last },
  host: 'h',
  port: 6700,
  uptimeSeconds: 1,
});
const info = {
  ...summary,
  executors: [executor('count', 2, 3), executor('count', 4, 4), executor('__acker', 1, 1)],
  errors: [
    ['__acker', []],
    [
      'count',
      [
        {
          seconds: 0,
          text: 'java.lang.Exception: Shell Process Exception: \x1b[2Jno way\n\tat a.B.c(B.java:1)\n',
        },
      ],
    ],
  ],
};

async function cli(...argv: string[]) {
  let printed = '';
  const write = vi
    .spyOn(process.stdout, 'write')
    .mockImplementation((text) => Boolean((printed += String(text))));
  const program = new Command().exitOverride().configureOutput({ writeErr() {} });
  addStormCommands(program);
  await program.parseAsync(argv, { from: 'user' }).finally(() => write.mockRestore());
  return printed;
}

test('seeds are hosts with optional ports', () => {
  expect(parseSeeds(['a.example, b:1', '[::1]:2'])).toEqual([
    { host: 'a.example', port: 6627 },
    { host: 'b', port: 1 },
    { host: '::1', port: 2 },
  ]);
  for (const seed of ['http://a', 'a:0', 'a:65536', 'a:b', 'a,']) {
    expect(() => parseSeeds(seed)).toThrow('nimbus must be HOST or HOST:PORT');
  }
  expect(() => parseSeeds(undefined as never)).toThrow('nimbus must be a host');
});

test('a follower leads to the leader, past a seed that is down and one that is silent', async () => {
  const [down, silent] = [await listen(() => {}), await listen((socket) => socket.resume())];
  const nimbuses: ReturnType<typeof node>[] = [];
  const leader = await nimbusWith({ getClusterInfo: () => ({ topologies: [summary], nimbuses }) });
  const follower = await nimbusWith({ getClusterInfo: () => ({ topologies: [], nimbuses }) });
  nimbuses.push(node(follower.port, false), node(leader.port, true));
  await down.close();
  const nimbus = [down.address, silent.address, follower.address];
  expect(await listTopologies({ nimbus, timeout: 1e9 })).toEqual([summary]);
});

test.each<[string, (socket: Socket) => void, string, RegExp]>([
  ['is silent', (socket) => socket.resume(), 'NIMBUS_TIMEOUT', /did not answer getClusterInfo/],
  ['hangs up', (socket) => socket.resume().end(), 'NIMBUS_UNREACHABLE', /neither SASL nor TLS/],
  [
    'speaks HTTP',
    (socket) => socket.resume().end('HTTP/1.1 400 Bad Request\r\n\r\n'),
    'NIMBUS_UNREACHABLE',
    /Thrift port/,
  ],
  [
    'sends noise',
    (socket) => socket.resume().write(Buffer.from([0, 0, 0, 2, 1, 1])),
    'NIMBUS_FAILED',
    /not Thrift/,
  ],
  [
    'sends a negative length',
    (socket) => socket.resume().write(Buffer.from([255, 255, 255, 252, 1])),
    'NIMBUS_FAILED',
    /not Thrift/,
  ],
])('a server that %s gives a plain error', async (_, serve, code, message) => {
  const { address } = await listen(serve);
  const timeout = code === 'NIMBUS_TIMEOUT' ? 20 : undefined;
  await expect(listTopologies({ nimbus: address, timeout })).rejects.toMatchObject({
    code,
    message: expect.stringMatching(message),
  });
});

test("Nimbus's refusals have codes", async () => {
  const { address: nimbus } = await nimbusWith({
    getClusterInfo: () => lone(),
    getTopologyInfoByName: () => new Error('b is not alive'),
  });
  await expect(topologyStatus('b', { nimbus })).rejects.toMatchObject({
    code: 'NO_SUCH_TOPOLOGY',
    message: expect.stringContaining('b is not alive'),
  });
});

test('kill waits until the name is free', async () => {
  const calls: unknown[] = [];
  const { address: nimbus } = await nimbusWith({
    getClusterInfo: () => lone(calls.push('list') < 4 ? [summary] : []),
    killTopologyWithOpts: (args) => void calls.push(args),
  });
  await killTopology('a', { nimbus, drain: 1500 });
  expect(calls).toEqual(['list', { name: 'a', options: { waitSeconds: 2 } }, 'list', 'list']);
});

test("a status has a task's own error, and not the broken pipes that follow it", async () => {
  const own = { seconds: 100, text: 'java.lang.Exception: Shell Process Exception: no Redis' };
  const broken = (seconds: number) => ({ seconds, text: `broken pipe at ${seconds}` });
  const errors = [
    ['count', [broken(101), own]],
    ['lines', [broken(101), broken(20)]],
  ];
  const { address } = await nimbusWith({
    getClusterInfo: () => lone(),
    getTopologyInfoByName: () => ({ ...info, errors }),
  });
  expect((await topologyStatus('a', { nimbus: address })).components).toMatchObject([
    { id: 'count', errors: [{ message: 'no Redis' }] },
    { id: 'lines', errors: [{ message: 'broken pipe at 20' }] },
  ]);
});

test('the commands print tables and errors, and pass their flags on', async () => {
  const rebalance = vi.fn();
  const { address } = await nimbusWith({
    getClusterInfo: () => lone(),
    getTopologyInfoByName: () => info,
    rebalance,
  });
  const at = ['--nimbus', address];
  expect(await cli('list', ...at)).toBe(
    'NAME  STATUS  WORKERS  EXECUTORS  TASKS  UPTIME\na     ACTIVE  1        3          4      5 min\n',
  );
  expect(JSON.parse(await cli('list', '--json', ...at))).toEqual([summary]);
  expect((await cli('status', 'a', ...at)).split('\n')).toEqual([
    'a is ACTIVE on 1 worker, up 5 min.',
    '',
    'COMPONENT  EXECUTORS  TASKS  BATCHES EMITTED',
    'count      2          3      0',
    '',
    'Latest error of count, at 1970-01-01T00:00:00.000Z:',
    'no way',
    '',
  ]);
  await cli('rebalance', 'a', '--workers', '2', '--executors', 'count=3', '--drain', '0', ...at);
  expect(rebalance.mock.calls).toEqual([
    [{ name: 'a', options: { waitSeconds: 0, workers: 2, executors: [['count', 3]] } }],
  ]);
  await expect(cli('rebalance', 'a', '--executors', 'count', ...at)).rejects.toThrow('NAME=VALUE');
  await expect(cli('rebalance', 'a', ...at)).rejects.toThrow('workers or executors');
});

test.each([
  [{ name: 'a.b' }, /name must be free of "\."/],
  [{ redis: 'user:secret@host' }, /^redis must be a URL such as redis:\/\/host:6379\.$/],
  [{ params: { when: new Date(0) } }, /params must be JSON data/],
  [{ conf: { 'topology.acker.executors': 0 } }, /ackers/],
  [{ conf: { 'topology.enable.message.timeouts': false } }, /timeouts/],
  [{ nimbus: 'http://nimbus' }, /HOST or HOST:PORT/],
])('submit refuses %j before it bundles', async (options, message) => {
  const onProgress = vi.fn();
  const { address: nimbus } = await listen(() => {});
  await expect(submitTopology('topology.ts', { nimbus, onProgress, ...options })).rejects.toThrow(
    message,
  );
  expect(onProgress).not.toHaveBeenCalled();
});
