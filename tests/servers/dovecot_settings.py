"""A private Dovecot's settings, in the syntax of 2.3 (Debian 12) and of 2.4 (Debian 13).

They are templates for `str.format`.
"""

_COMMON = """
base_dir = {folder}/run
state_dir = {folder}/state
log_path = {folder}/dovecot.log
protocols = imap lmtp
listen = 127.0.0.1
hostname = imap.example.test
postmaster_address = postmaster@example.test
mail_fsync = never
auth_master_user_separator = *
auth_failure_delay = 0
auth_mechanisms = plain xoauth2 oauthbearer
namespace inbox {{
  inbox = yes
  separator = /
  mailbox Junk {{
    special_use = \\Junk
  }}
  mailbox Trash {{
    special_use = \\Trash
  }}
  mailbox Rubbish {{
    special_use = \\Trash
  }}
  mailbox "Déchets é&" {{
    special_use = \\Junk
  }}
}}
service imap-login {{
  inet_listener imap {{
    port = {port}
  }}
  inet_listener imaps {{
    port = {tls_port}
  }}
}}
service lmtp {{
  inet_listener lmtp {{
    port = {lmtp_port}
  }}
}}
service anvil {{
  # Otherwise one wrong password would slow every later login from this address.
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
"""

BASE = {
    "2.3": """
ssl_cert = <{folder}/server.pem
ssl_key = <{folder}/server.pem
mail_location = maildir:{folder}/mail/%n
auth_username_format = %Ln
passdb {{
  driver = passwd-file
  args = {folder}/masters
  master = yes
  result_success = continue
}}
passdb {{
  driver = passwd-file
  args = {folder}/users
}}
userdb {{
  driver = passwd-file
  args = {folder}/users
  default_fields = uid={uid} gid={uid} home={folder}/home/%n
}}
service imap-login {{
  service_count = 0
}}
"""
    + _COMMON,
    "2.4": """
dovecot_config_version = 2.4.0
dovecot_storage_version = 2.4.0
ssl_server_cert_file = {folder}/server.pem
ssl_server_key_file = {folder}/server.pem
mail_driver = maildir
mail_path = {folder}/mail/%{{user | username}}
mail_home = {folder}/home/%{{user | username}}
mail_uid = {uid}
mail_gid = {uid}
auth_username_format = %{{user | username | lower}}
oauth2 {{
  introspection_mode = local
  username_attribute = sub
  oauth2_local_validation {{
    dict fs {{
      fs posix {{
        prefix = {folder}/keys/
      }}
    }}
  }}
}}
passdb masters {{
  driver = passwd-file
  passwd_file_path = {folder}/masters
  master = yes
  result_success = continue
}}
passdb passwd-file {{
  passwd_file_path = {folder}/users
}}
userdb passwd-file {{
  passwd_file_path = {folder}/users
}}
service imap-login {{
  restart_request_count = unlimited
}}
"""
    + _COMMON,
}

PUBLIC_FOLDERS = {
    "2.3": """
namespace public {{
  type = public
  prefix = Public/
  separator = /
  location = maildir:{folder}/mail/public
}}
""",
    "2.4": """
namespace public {{
  type = public
  prefix = Public/
  separator = /
  mail_path = {folder}/mail/public
}}
""",
}

USERS_OWN_RULES = {
    "2.3": "plugin {{\n  sieve_default = {folder}/own.sieve\n}}\n",
    "2.4": "sieve_script own {{\n  type = default\n  path = {folder}/own.sieve\n}}\n",
}
