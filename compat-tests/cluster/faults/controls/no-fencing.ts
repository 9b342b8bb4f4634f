// The command line of a broker that nothing stops once it is deposed. The checker must catch what it loses.
import './without-lease.ts';
import './without-fencing.ts';
import '../../../../src/cli/main.ts';
