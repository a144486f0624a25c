# IMAPSieve: a user has moved a message out of Junk.
require ["copy", "environment", "imapsieve", "special-use", "variables", "vnd.dovecot.pipe"];

if environment :matches "imap.user" "*" { set "user" "${1}"; }
if environment :matches "imap.mailbox" "*" { set "mailbox" "${1}"; }

# nbmilter knows such folders by their common names too, but cannot see their flags from here.
if not anyof (specialuse_exists "${mailbox}" "\\Trash",
              specialuse_exists "${mailbox}" "\\Junk",
              specialuse_exists "${mailbox}" "\\Sent",
              specialuse_exists "${mailbox}" "\\Drafts") {
    pipe :copy :try "nbmilter-push" ["rescued", "${user}", "${mailbox}"];
}
