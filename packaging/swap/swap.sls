# Swaps Salt's minions for Brine's, a batch at a time, and stops at the first that does not come back.
# Those that are Brine's already are passed over, so running it again carries on.
#
#   salt-run state.orchestrate brine.swap pillar='{target: "web*", batch: 10}'

{% set target = pillar.get('target', '*') %}
{% set target_type = pillar.get('target_type', 'glob') %}
{% set batch_size = pillar.get('batch', 1) | int %}
{% set seconds = pillar.get('timeout', 300) | int %}
{% if batch_size < 1 or seconds < 1 %}
{{ raise('batch and timeout must be whole numbers above 0') }}
{% endif %}

{% set stock = salt['saltutil.runner']('manage.versions').get('Stock Salt minion', {}) %}
{% set targets = salt['saltutil.runner']('cache.grains', tgt=target, tgt_type=target_type) %}
{% if not targets %}
{{ raise('No minion whose grains are known matches ' ~ target) }}
{% endif %}

{% set swapped, kept = [], [] %}
{% for id, facts in targets | dictsort if id in stock %}
{% set fits = facts.get('os_family') in ['Debian', 'RedHat'] and facts.get('init') == 'systemd' %}
{% do (swapped if fits else kept).append(id) %}
{% endfor %}

{% set kept_text = kept | join(', ') or 'none' %}
Plan:
  test.show_notification:
    - text: {{ ('To swap: %d. Staying on Salt, as they lack apt or dnf, or systemd: %s.' % (swapped | length, kept_text)) | tojson }}

{% for ids in swapped | batch(batch_size) %}
Batch {{ loop.index }} has the package:
  salt.state:
    - tgt: {{ ids | tojson }}
    - tgt_type: list
    - sls: {{ slsdotpath }}.prepare
    - saltenv: {{ saltenv }}
    - failhard: True

# In a unit of its own, as it stops the minion. That may cut off the answer, so only coming back counts.
Batch {{ loop.index }} installs it:
  salt.function:
    - name: cmd.run
    - tgt: {{ ids | tojson }}
    - tgt_type: list
    - arg: [systemd-run --collect --unit=brine-swap /bin/sh /var/cache/brine-swap/install]
    - fail_minions: {{ ids | tojson }}

{% for id in ids %}
{{ (id ~ ' is back on Brine') | tojson }}:
  loop.until_no_eval:
    - name: saltutil.runner
    - args: [manage.up]
    - kwargs: {tgt: {{ ('L@' ~ id ~ ' and G@brineversion:*') | tojson }}, tgt_type: compound}
    - expected: {{ [id] | tojson }}
    - timeout: {{ seconds }}
    - failhard: True
{% endfor %}
{% endfor %}
