import { runProgram } from '../support/programs.ts';
import { INSTALL_TIMEOUT_MS, installOnce } from './cache.ts';

const MICROMAMBA = { program: 'micromamba', remedy: 'install it as https://mamba.readthedocs.io describes' };

/** Fetches a package such as `nodejs=26` from conda-forge unless it is cached as `name`, and returns its directory. */
export function installFromConda(name: string, specification: string): Promise<string> {
  return installOnce(name, MICROMAMBA, async (directory) => {
    const args = [
      'create',
      '--yes',
      '--prefix',
      directory,
      '--override-channels',
      '--channel',
      'conda-forge',
      specification,
    ];
    await runProgram({ command: 'micromamba', args }, { timeoutMs: INSTALL_TIMEOUT_MS });
  });
}
