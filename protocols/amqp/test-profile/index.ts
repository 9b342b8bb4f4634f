export { ConnectionFaults } from './connection-faults.ts';
export { startControls } from './controls.ts';
