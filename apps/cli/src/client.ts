export { createCaller, createClient } from '@brine/client';
