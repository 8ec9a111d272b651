/** Java's producer and broker frame Snappy blocks: this mark, two versions, then sized blocks. */
const MARK = Buffer.from('\x82SNAPPY\0', 'latin1');
const HEADER_BYTES = 16;

/** Makes a decompressor of bare Snappy blocks take Java's framing too. */
export function withJavaFraming(decompress: (block: Buffer) => Buffer): (data: Buffer) => Buffer {
  return (data) => {
    if (!MARK.equals(data.subarray(0, MARK.length))) return decompress(data);
    const parts: Buffer[] = [];
    for (let at = HEADER_BYTES; at < data.length;) {
      const end = at + 4 + data.readUInt32BE(at);
      parts.push(decompress(data.subarray(at + 4, end)));
      at = end;
    }
    return Buffer.concat(parts);
  };
}
