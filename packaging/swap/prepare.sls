# Run by swap.sls on a stock minion. It fetches the package beside this file and tries it out, and installs nothing.

{% if grains.os_family == 'Debian' %}
{% set ending = '_' ~ grains.osarch ~ '.deb' %}
{% set install = 'apt-get install -y -o DPkg::Lock::Timeout=120 -o Dpkg::Options::=--force-confold' %}
{% set try_out = install ~ ' --simulate' %}
{% set unpack = 'dpkg-deb --fsys-tarfile %s | tar -x' %}
{% else %}
{% set ending = '.' ~ grains.cpuarch ~ '.rpm' %}
{% set install = 'dnf install -y --allowerasing' %}
{% set try_out = install ~ ' --setopt=tsflags=test' %}
{% set unpack = 'rpm2archive - <%s | tar -xz' %}
{% endif %}

{% set found = [] %}
{% for path in salt['cp.list_master'](saltenv, prefix=slspath ~ '/brine') if path.endswith(ending) %}
{% do found.append(path) %}
{% endfor %}
{% if found | length != 1 %}
{{ raise('salt://%s must hold one brine*%s, and holds %d' % (slspath, ending, found | length)) }}
{% endif %}
{% set package = '/var/cache/brine-swap/brine' ~ ending %}

{{ package }}:
  file.managed:
    - source: salt://{{ found[0] }}
    - makedirs: True
    - show_changes: False

The package can be installed:
  cmd.run:
    - name: {{ try_out }} {{ package }}
    - require:
      - file: {{ package }}

# Once Salt is gone, a minion that refuses this host's options, or the master's key, is out of reach.
Brine can reach the master from here:
  cmd.run:
    - name: |
        set -e
        trap 'rm -rf /var/cache/brine-swap/trial' EXIT
        mkdir -p trial && cd trial
        {{ unpack % package }}
        cd usr/lib/brine/files
        node/node apps/cli/bin/brine.js doctor >examined || true
        grep '^ok  *master key' examined || { cat examined; exit 1; }
    - cwd: /var/cache/brine-swap
    - shell: /bin/sh
    - require:
      - cmd: The package can be installed

/var/cache/brine-swap/install:
  file.managed:
    - contents: |
        set -e
        # Time for the minion to answer the job that started this.
        sleep 3
        # Whichever minion is installed in the end runs. One that has come back is not restarted again.
        trap 'systemctl start salt-minion' EXIT
        systemctl stop salt-minion
        DEBIAN_FRONTEND=noninteractive {{ install }} {{ package }}
        systemctl enable salt-minion
        rm -r /var/cache/brine-swap
    - require:
      - cmd: Brine can reach the master from here
