const { username, password } = new URL(process.env.AMQP_URL ?? 'amqp://');

/** Who the tests log in as: the user in `AMQP_URL`, who must be an administrator, or else guest. */
export const LOGIN = {
  username: decodeURIComponent(username) || 'guest',
  password: decodeURIComponent(password) || 'guest',
};
