import { InvalidArgumentError } from 'commander';

// Parsers of the flags that the commands which load a topology share.

export function count(text: string): number {
  if (/^[1-9]\d*$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Give a positive integer.');
}

/** Collects a repeated `NAME=VALUE` flag into an object. */
export function pairs<T>(parse: (text: string) => T): (pair: string, earlier?: object) => object {
  return (pair, earlier) => {
    const at = pair.indexOf('=');
    if (at < 1) throw new InvalidArgumentError('Give NAME=VALUE.');
    return { ...earlier, [pair.slice(0, at)]: parse(pair.slice(at + 1)) };
  };
}
