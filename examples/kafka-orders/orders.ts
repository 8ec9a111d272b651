export const brokers: string = process.env['KAFKA_BROKERS'] ?? '127.0.0.1:9092';

export const TOPICS = { orders: 'orders', totals: 'order-totals', dead: 'orders-dead' } as const;

export interface Order {
  readonly customer: string;
  /** Milliseconds since 1970. */
  readonly time: number;
  /** In hundredths of the currency. */
  readonly amount: number;
  readonly currency: string;
}
