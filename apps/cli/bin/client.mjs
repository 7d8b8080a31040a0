// `brine/client`. Node cannot see the names that the bundle exports.
import client from '../dist/client.js';

export const { createCaller, createClient } = client;
