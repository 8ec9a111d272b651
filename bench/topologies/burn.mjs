/** A fixed amount of arithmetic, which takes about 50 µs. */
export function burn(seed) {
  let bits = seed | 1;
  for (let i = 0; i < 26_000; i++) {
    bits ^= bits << 13;
    bits ^= bits >>> 17;
    bits ^= bits << 5;
  }
  return bits;
}
