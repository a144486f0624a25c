# Follows docs/install.md on a new machine, then removes and purges the package.
. /trial/common.sh
install_mail_servers dovecot-imapd
postconf -M 'submission/inet=submission inet n - y - - smtpd'
postfix reload

move_to_junk() {
  python3 - <<END
import imaplib
imap = imaplib.IMAP4("127.0.0.1")
imap.login("alice", "secret")
imap.select("INBOX")
assert b"X-Spam" in imap.fetch("1", "(BODY.PEEK[HEADER])")[1][0][1]
assert imap.uid("MOVE", "1:*", "Junk")[0] == "OK"
END
}

echo "== The manual's commands"
apt_get install /trial/nbmilter.deb dovecot-sieve dovecot-lmtpd
before=$(find /etc -type f -exec md5sum {} +)
sudo nbmilter setup --lmtp > /trial/plan
[ "$before" = "$(find /etc -type f -exec md5sum {} +)" ]
sudo nbmilter setup --lmtp --apply | tail -n 2
sudo nbmilter doctor
send --body "$GTUBE"
soon prints reason=gtube journalctl -u nbmilter
soon prints . doveadm search -u alice mailbox Junk header X-Spam-Flag YES
send --header 'Subject: Cheap watches' --body 'Replica watches at a tenth of the price.'
soon prints . doveadm search -u alice mailbox INBOX subject watches
move_to_junk
soon prints 'alice.*spam\|spam.*alice' sudo nbmilter lessons --user alice
sudo nbmilter lessons --user alice

echo "== A second run changes nothing"
prints 'There is nothing to change' nbmilter setup --lmtp --apply

echo "== The lines for polling work as printed"
sed -n '/^openssl/,/nbmilter.users$/p' /trial/plan | bash -e
sed -n '/^passdb/,/^}/p' /trial/plan >> /etc/dovecot/dovecot.conf
sed -n '/^  accounts:/,/users_file/p' /trial/plan >> /etc/nbmilter/nbmilter.yaml
tail -n 6 /trial/plan | grep '^systemctl restart' | bash -e
prints 'OK *imap' nbmilter doctor

echo "== With nbmilter down, people can send and port 25 defers"
systemctl stop nbmilter
send --port 587
fails send
systemctl start nbmilter

echo "== Debian's Python, the manual page and completions"
prints '^/usr/bin/python3' readlink "/proc/$(systemctl show -P MainPID nbmilter)/exe"
prints 'nbmilter setup' zcat /usr/share/man/man1/nbmilter.1.gz
prints plain,setup env COMP_WORDS='nbmilter set' COMP_CWORD=1 _NBMILTER_COMPLETE=bash_complete nbmilter
prints reason=released nbmilter demo

echo "== Remove keeps the state, and purge does not"
apt_get remove nbmilter
fails systemctl is-active nbmilter
[ ! -e /usr/lib/nbmilter ]
[ -s /var/lib/nbmilter/nbmilter.sqlite ]
apt_get install /trial/nbmilter.deb
prints alice nbmilter lessons
send
apt_get purge nbmilter
[ ! -e /var/lib/nbmilter ]
[ ! -e /etc/nbmilter/nbmilter.yaml ]
[ ! -e /usr/lib/nbmilter ]
touch /trial/passed
