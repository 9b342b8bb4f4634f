import t from 'tap';
import { textField } from './field-value.ts';
import { checkProperties, decodeProperties, encodeProperties, withProperties } from './properties.ts';

const hex = (text: string) => Buffer.from(text.replaceAll(' ', ''), 'hex');

const EVERY_PROPERTY = hex(
  'fffc 0161 0162 00000008 016853 0000000176 02 09 0163 0164 0131 0165 000000006553f100 0166 0167 0168 0169',
);

t.test('each property has the flag and the place that the specification gives it', async (t) => {
  const properties = {
    ...{ contentType: 'a', contentEncoding: 'b', headers: new Map([['h', textField('v')]]), deliveryMode: 2 },
    ...{ priority: 9, correlationId: 'c', replyTo: 'd', expiration: '1', messageId: 'e', timestamp: 1_700_000_000n },
    ...{ type: 'f', userId: 'g', appId: 'h', clusterId: 'i' },
  };
  t.strictSame(decodeProperties(EVERY_PROPERTY), properties);
  t.strictSame(encodeProperties(properties), EVERY_PROPERTY);
  t.hasStrict(checkProperties(EVERY_PROPERTY), { isPersistent: true, expiration: '1', userId: 'g' });
});

t.test('a change leaves the other properties their bytes, also those that are not UTF-8', async (t) => {
  const changed = withProperties(hex('0500 02fffe 0131'), { expiration: undefined, replyTo: 'r', priority: 0 });
  t.strictSame(changed, hex('0e00 00 02fffe 0172'));
});
