// A consumer in a process of its own, which its parent freezes once it has a message.

import { CLIENT_PAIRS } from './stalled-clients.ts';

const [name = '', endpoints = ''] = process.argv.slice(2);
await CLIENT_PAIRS[name]?.consume(JSON.parse(endpoints), () => console.log('received'));
console.log('subscribed');
