import { Session } from '../../../../storage/zookeeper/session.ts';

// A session now lasts until ZooKeeper itself says that it has expired. So a broker that is cut off or paused goes on
// serving its bundles beside their new owners, as one would whose clock had stopped.
const released = new WeakSet<Session>();
const { release } = Session.prototype;

Session.prototype.release = function (this: Session) {
  released.add(this);
  return release.call(this);
};

Object.defineProperty(Session.prototype, 'isLive', {
  get(this: Session): boolean {
    return !released.has(this);
  },
});
