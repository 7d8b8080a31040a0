#!/usr/bin/env node
require('../dist/salt-ssh.js');
