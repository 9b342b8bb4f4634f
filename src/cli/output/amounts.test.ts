import t from 'tap';
import { ageText, sizeText, timeText } from './amounts.ts';

t.test('amounts are shown in the units that people use', async (t) => {
  t.strictSame([0, 1023, 1536, 2 ** 30 * 12, 2 ** 51].map(sizeText), [
    '0 B',
    '1023 B',
    '1.5 KiB',
    '12 GiB',
    '2048 TiB',
  ]);
  t.strictSame([0, 0.4, 59.9, 61, 3600, 90_061].map(ageText), ['0s', '0s', '59s', '1m 1s', '1h 0m', '1d 1h']);
  t.strictSame([0, 2 ** 62].map(timeText), ['1970-01-01T00:00:00.000Z', String(2 ** 62)]);
});
