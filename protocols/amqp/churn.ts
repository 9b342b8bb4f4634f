/** How many connections, channels and queues have come and gone since the start, in all virtual hosts. */
export class Churn {
  connectionsOpened = 0;
  connectionsClosed = 0;
  channelsOpened = 0;
  channelsClosed = 0;
  /** With those that existed already. */
  queuesDeclared = 0;
  queuesCreated = 0;
  queuesDeleted = 0;
}
