const TESTS = '\\.test\\.ts$|/test-support/';
/** Runs in a browser. Its packages are built into it, so they are dev dependencies. */
const CONSOLE = 'src/console/web/';

const forbid = (name, from, to) => ({ name, severity: 'error', from: { path: from, pathNot: TESTS }, to });

export default {
  forbidden: [
    forbid('storage-imports-up', '^storage/', { path: '^(broker|protocols|src)/' }),
    forbid('broker-imports-up', '^broker/', { path: '^(protocols|src)/' }),
    forbid('protocol-imports-up', '^protocols/', { path: '^src/' }),
    forbid('protocol-imports-another', '^protocols/([^/]+)/', { path: '^protocols/[^/]+/', pathNot: '^protocols/$1/' }),
    forbid('shared-code-imports-a-protocol', '^protocols/[^/]+$', { path: '^protocols/[^/]+/' }),
    forbid('product-imports-tests', '^(src|protocols|broker|storage)/', { path: `${TESTS}|^(compat-tests|bench)/` }),
    forbid('product-imports-dev-dependency', `^(?!${CONSOLE})(src|protocols|broker|storage)/`, {
      dependencyTypes: ['npm-dev'],
    }),
    forbid('console-bypasses-the-api', `^${CONSOLE}`, {
      pathNot: `^${CONSOLE}|^src/admin/(client|types)|node_modules/(preact|uplot)/`,
    }),
    forbid('broker-imports-the-console', `^(?!${CONSOLE})`, { path: `^${CONSOLE}` }),
    forbid('import-cycle', '^(src|protocols|broker|storage)/', {
      circular: true,
      viaOnly: { dependencyTypesNot: ['type-only'] },
    }),
  ],
  options: {
    doNotFollow: { path: 'node_modules' },
    tsPreCompilationDeps: true,
    tsConfig: { fileName: 'tsconfig.json' },
    enhancedResolveOptions: { exportsFields: ['exports'], conditionNames: ['import', 'require', 'node', 'default'] },
  },
};
