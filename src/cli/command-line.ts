import type { Command } from 'commander';
import { StorageError } from '../../storage/errors.ts';
import { flagOf, type Setting } from '../config/settings.ts';
import { StartupError } from '../startup-error.ts';
import { printNote } from './output/print.ts';

export const ExitCode = {
  failure: 1,
  usage: 2,
  /** The command ran, and found something wrong or did only part of its work. */
  problems: 3,
  notFound: 4,
  /** The login or its rights were refused. */
  refused: 5,
  /** It exists already, or consumers are in the way. */
  conflict: 6,
  /** The broker gave no answer, or cannot serve just now. */
  unreachable: 7,
} as const;

/** Thrown from any command, it ends the process with one line and its code. */
export class CommandFailure extends Error {
  override readonly name = 'CommandFailure';
  readonly exitCode: number;

  constructor(message: string, exitCode: number = ExitCode.failure) {
    super(message);
    this.exitCode = exitCode;
  }
}

export function exitWith(code: number, message: string): never {
  printNote(`headrace: ${message.trim().replaceAll(/\s*[\r\n]+\s*/g, ' ')}`);
  process.exit(code);
}

/** Failures that the user can mend get one line. Anything else is a bug, and keeps its stack. */
export function failIfExplained(code: number): (error: unknown) => never {
  return (error) => {
    const isExplained = error instanceof StartupError || error instanceof StorageError;
    throw isExplained ? new CommandFailure(error.message, code) : error;
  };
}

/** Defaults are only shown, not set, so that a config file can tell which flags were given. */
function addFlag(command: Command, name: string, setting: Setting): void {
  if (setting.hasNoFlag) return;
  const flag = flagOf(name);
  if (setting.argument) {
    command.option(
      `${flag} <${setting.argument}>`,
      setting.help + (setting.default ? ` (default: ${setting.default})` : ''),
    );
  } else if (setting.default === 'true') {
    command.option(flag, `${setting.help} (default)`).option(flag.replace('--', '--no-'), 'do not');
  } else {
    command.option(flag, setting.help);
  }
}

export function addFlags(command: Command, settings: Readonly<Record<string, Setting>>): void {
  for (const [name, setting] of Object.entries(settings)) addFlag(command, name, setting);
}

const fullNameOf = (command: Command): string =>
  command.parent ? `${fullNameOf(command.parent)} ${command.name()}` : command.name();

/** Makes a usage error one line that says where the help is. */
export function reportUsageErrors(command: Command): Command {
  return command.configureOutput({
    outputError: (text) => {
      // The value of a misspelt flag may be a secret.
      const cause = text.replace(/^error: /, '').replace(/^(unknown option '[^=']*)=.*'/s, "$1'");
      exitWith(ExitCode.usage, `${cause.trim()}; see ${fullNameOf(command)} --help`);
    },
  });
}

export function addSubcommand(parent: Command, nameAndArguments: string, description: string): Command {
  return reportUsageErrors(parent.command(nameAndArguments).description(description));
}
