# scripts/package.js lays out the files below %%{staged}, and defines the other values.
%global __os_install_post %{nil}
%global _build_id_links none
%global _binary_payload w6.gzdio
%global units salt-master.service salt-api.service salt-minion.service
%global swap /run/brine-swap
# A .pth file comes last on the path, so a real Salt wins.
%global add_python_client for site in /usr/lib/python3*/site-packages; do [ ! -d "$site" ] || echo %{python_client} >"$site/zz-brine.pth"; done

Name: brine
Version: %{brine_version}
Release: 1
Summary: %{brine_summary}
License: See /usr/share/doc/brine
AutoReqProv: no
Requires: %{libraries}
Requires: coreutils
Recommends: ca-certificates, python3
# Not Obsoletes: with that, any `dnf upgrade` would swap Salt for Brine unasked.
Conflicts: salt, salt-master, salt-minion, salt-api, salt-proxy, salt-ssh, salt-syndic

%description
The master, the minion and their commands, with their own Node.

%install
cp -al '%{staged}/.' '%{buildroot}'

%pre
# Salt's packages are erased after this one is unpacked. That disables their units, and renames the operator's files.
rm -rf %{swap}
[ "$1" = 1 ] || exit 0
mkdir -p %{swap}
for file in /etc/salt/*; do [ ! -f "$file" ] || echo "$file"; done >%{swap}/files
for unit in %{units}; do
  if systemctl --quiet is-enabled $unit 2>/dev/null; then echo $unit; fi
done >%{swap}/units

%posttrans
/usr/lib/brine/activate || exit
%{add_python_client}
[ -d %{swap} ] || exit 0
while read -r file; do
  if [ ! -e "$file" ] && [ -e "$file.rpmsave" ]; then mv "$file.rpmsave" "$file"; fi
done <%{swap}/files
# Nothing else is enabled here. Salt's packages leave its master running, hence the restart.
for unit in $(cat %{swap}/units); do
  systemctl --quiet enable $unit
  [ ! -d /run/systemd/system ] || systemctl restart $unit
done
rm -rf %{swap}

%transfiletriggerin -- /usr/lib/python3
%{add_python_client}

%preun
if [ "$1" = 0 ] && [ -d /run/systemd/system ]; then
  systemctl stop salt-minion.service salt-api.service salt-master.service 'salt-proxy@*.service' || true
fi

%postun
# Keys, the store and the operator's own configuration are never removed.
[ "$1" = 0 ] || exit 0
rm -rf /usr/lib/brine/current /usr/lib/brine/run.* /usr/lib/python3*/site-packages/zz-brine.pth
rmdir /usr/lib/brine 2>/dev/null || true
if [ -d /run/systemd/system ]; then systemctl daemon-reload || true; fi

%files
%config(noreplace) /etc/salt/*/00-brine.conf
/usr/bin/*
/usr/lib/brine
/usr/lib/systemd/system/*
/usr/share/brine
/usr/share/bash-completion/completions/*
/usr/share/zsh/site-functions/*
%doc /usr/share/doc/brine
%doc /usr/share/man/man1/*
