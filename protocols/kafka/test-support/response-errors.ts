export function leavesOf(value, key = '') {
  if (value === null || typeof value !== 'object' || Buffer.isBuffer(value)) return [[key, value]];
  return Object.entries(value).flatMap(([name, inner]) => leavesOf(inner, name));
}

/** The distinct error codes anywhere in a response, but for CreateTopics' note that it has left the configs out. */
export function errorsIn(response) {
  const codes = leavesOf(response).filter(([key, code]) => /^(partitionE|e)rrorCode$/.test(key) && code !== 0);
  return [...new Set(codes.map(([, code]) => code))];
}
