// The command line of a broker that has fencing alone to stop it once it is deposed. It must lose nothing.
import './without-lease.ts';
import '../../../../src/cli/main.ts';
