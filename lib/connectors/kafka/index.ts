export { kafkaDeadLetters, type KafkaDeadLetterOptions } from './dead-letters.ts';
export type { KafkaMessage } from './message.ts';
export type { KafkaConnection } from './options.ts';
export { kafkaSink, type KafkaSinkOptions } from './sink.ts';
export { kafkaSpout, type KafkaSpoutOptions } from './spout.ts';
