import { serveTopology } from 'rxstorm/workers';
import { wordCount, type Job } from './topology.ts';

addEventListener(
  'message',
  ({ data }: MessageEvent<Job>) => serveTopology(wordCount(data).topology),
  { once: true },
);
