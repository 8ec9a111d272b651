const VOCABULARY = 30_000;
const LINES = 20_000;
const COMMON = 'the of and a to in that it is was he for with as his on be at by had'.split(' ');
// Each letter appears about as often as it does in English.
const LETTERS =
  'eeeeeeeeeeeetttttttttaaaaaaaaoooooooiiiiiiinnnnnnnsssssshhhhhhrrrrrrddddllllcccuuummwwffggyyppbvk';

/** A seeded source of numbers in [0, 1). */
export function seededRandom(seed) {
  let state = seed;
  return () => (state = (Math.imul(state, 1_664_525) + 1_013_904_223) >>> 0) / 2 ** 32;
}

/** A book's worth of text: about ten words a line, their frequencies following Zipf's law. */
export function englishLikeText() {
  const random = seededRandom(1851);
  const below = (limit) => Math.floor(random() * limit);
  const words = new Set(COMMON);
  while (words.size < VOCABULARY) {
    const length = 2 + below(3) + below(Math.log2(words.size) * 0.6);
    words.add(Array.from({ length }, () => LETTERS[below(LETTERS.length)]).join(''));
  }
  const ranked = [...words];
  const word = () => ranked[Math.floor(VOCABULARY ** random()) - 1];
  const line = () => Array.from({ length: 6 + below(9) }, word).join(' ');
  return Array.from({ length: LINES }, line).join('\n');
}
