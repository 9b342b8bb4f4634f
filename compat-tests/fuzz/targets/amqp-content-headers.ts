import { AmqpError } from '../../../protocols/amqp/wire/errors.ts';
import { textField } from '../../../protocols/amqp/wire/field-value.ts';
import {
  checkProperties,
  decodeProperties,
  readHeaders,
  withoutHeader,
  withProperties,
} from '../../../protocols/amqp/wire/properties.ts';
import { expirationMsOf, priorityOf, withHeaders } from '../../../protocols/amqp/wire/property-edits.ts';
import { sampleProperties } from '../samples/amqp.ts';
import type { OpenTarget } from '../target.ts';

const ADDED = new Map([['x-death', textField('added')]]);

/** Properties are stored once they pass the check, so nothing that reads or edits them later may refuse them. */
function useLater(properties: Buffer): void {
  decodeProperties(properties);
  readHeaders(properties);
  priorityOf(properties);
  expirationMsOf(properties);
  checkProperties(withoutHeader(properties, 'BCC'));
  checkProperties(withHeaders(properties, ADDED));
  checkProperties(withProperties(properties, { expiration: undefined, replyTo: 'r' }));
}

export const open: OpenTarget = (dice) => ({
  samples: dice.list(500, 500, () => sampleProperties(dice)),
  parse(input) {
    checkProperties(input);
    try {
      useLater(input);
    } catch (cause) {
      throw new Error('accepted properties cannot be used', { cause });
    }
  },
  isRefusal: (error) => error instanceof AmqpError,
});
