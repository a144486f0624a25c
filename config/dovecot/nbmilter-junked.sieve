# IMAPSieve: a user has moved a message into Junk.
require ["copy", "environment", "imapsieve", "variables", "vnd.dovecot.pipe"];

if environment :matches "imap.user" "*" { set "user" "${1}"; }
if environment :matches "imap.mailbox" "*" { set "mailbox" "${1}"; }

pipe :copy :try "nbmilter-push" ["junked", "${user}", "${mailbox}"];
