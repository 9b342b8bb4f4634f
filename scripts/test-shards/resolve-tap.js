const STAND_IN = new URL('./file-test.ts', import.meta.url).href;

export function resolve(specifier, context, next) {
  const isOurs = specifier === 'tap' && !context.parentURL?.includes('/node_modules/');
  return next(isOurs ? STAND_IN : specifier, context);
}
