# Installs release 0.1.0 as its manual says, gives it lessons and held mail, and upgrades it.
. /trial/common.sh
install_mail_servers python3-venv

cd /trial/old
python3 -m venv /opt/nbmilter
/opt/nbmilter/bin/pip install -q --no-index --find-links /trial/wheels .
ln -s /opt/nbmilter/bin/nbmilter /usr/local/bin/
install -D -m 644 systemd/nbmilter.sysusers /etc/sysusers.d/nbmilter.conf
install -D -m 644 systemd/nbmilter.tmpfiles /etc/tmpfiles.d/nbmilter.conf
install -m 644 systemd/*.service systemd/*.socket /etc/systemd/system/
systemd-sysusers nbmilter.conf
systemd-tmpfiles --create nbmilter.conf
cat > /etc/nbmilter/nbmilter.yaml <<END
smtp: null
milter: {listen: "127.0.0.1:10027"}
quarantine: {release_via: "127.0.0.1:10026"}
policy: {quarantine_at: 10}
END
systemctl daemon-reload
systemctl enable --now nbmilter-milter.socket nbmilter
documented() { sed -n '/^## The return listener/,/^### /p' docs/postfix.md | sed -n "/^# $1/,/^\`/p" | grep -v '^`'; }
documented main.cf >> /etc/postfix/main.cf
postconf -MX smtp/inet
documented master.cf >> /etc/postfix/master.cf
postfix reload
cd /

for label in spam ham; do
  printf 'From: a@sender.example\nSubject: %s\n\nSome words of %s.\n' $label $label > /trial/$label.eml
  nbmilter learn --$label /trial/$label.eml
done
soon send --header 'Subject: Held before' --body "$GTUBE"
prints 'Held before' nbmilter quarantine list
echo '# An edit.' >> /etc/systemd/system/nbmilter-smtp.socket
settings=$(cat /etc/nbmilter/nbmilter.yaml)

echo "== Upgrade"
apt_get install /trial/nbmilter.deb
hash -r
[ "$(command -v nbmilter)" = /usr/bin/nbmilter ]
[ "$settings" = "$(cat /etc/nbmilter/nbmilter.yaml)" ]
prints '^/usr/lib/nbmilter/' ps -o args= "$(systemctl show -P MainPID nbmilter)"
for unit in nbmilter.service nbmilter-milter.socket; do
  prints /lib/systemd/system/ systemctl show -P FragmentPath $unit
  systemctl is-enabled $unit
  systemctl is-active $unit
done
fails systemctl is-enabled nbmilter-smtp.socket
grep -q 'An edit' /etc/systemd/system/nbmilter-smtp.socket
[ -z "$(find /etc/systemd/system -name 'nbmilter*' -xtype l)" ]
rm -r /opt/nbmilter
[ "$(nbmilter lessons --json | wc -l)" = 2 ]
held=$(nbmilter quarantine list --json | python3 -c 'import json; print(json.loads(input())["id"])')
nbmilter quarantine release "$held"
soon grep -qs 'Held before' /var/mail/alice
prints 'There is nothing to change' nbmilter setup
nbmilter doctor

echo "== The package upgrades itself, and remove keeps held mail"
send --header 'Subject: Held after' --body "$GTUBE"
former=$(systemctl show -P MainPID nbmilter)
apt_get install --reinstall /trial/nbmilter.deb
[ "$former" != "$(systemctl show -P MainPID nbmilter)" ]
send
apt_get remove nbmilter
fails systemctl is-active nbmilter-milter.socket
apt_get install /trial/nbmilter.deb
prints 'Held after' nbmilter quarantine list
apt_get purge nbmilter
[ ! -e /var/lib/nbmilter ]
[ -z "$(find /etc/systemd/system -name 'nbmilter*' -xtype l)" ]
touch /trial/passed
