// A bolt in R that takes named fields and returns a data frame:
//   npx tsx examples/multilang/arithmetic.ts
import { ack, spout } from 'rxstorm';
import { shellBolt } from 'rxstorm/multilang';

const arithmetic = shellBolt<{ operation: string; result: number }>('Rscript', ['arithmetic.R'], {
  inputFields: ['a', 'b'],
  outputFields: ['operation', 'result'],
  cwd: import.meta.dirname,
});

await spout([
  { a: 3, b: 4 },
  { a: 10, b: 2.5 },
])
  .pipe(arithmetic, ack())
  .forEach(({ operation, result }) => console.log(`${operation} ${result}`));
