cat > "$(postconf -h config_directory)/nbfilter_notices" <<'END'
/^X-NBFilter-/ IGNORE
/^ (=\?utf-8\?b\?[^ ]*\?=|[^ ]+=[01]\.[0-9]{3};?)$/ IGNORE
END
chmod 644 "$(postconf -h config_directory)/nbfilter_notices"
postconf -M 'nbfilter-notices/unix = nbfilter-notices unix n - n - 0 cleanup'
for checks in nested_header_checks body_checks; do
    postconf -P "nbfilter-notices/unix/$checks = regexp:\$config_directory/nbfilter_notices"
done
postconf -h internal_mail_filter_classes | grep -q bounce || for unused in header_checks mime_header_checks non_smtpd_milters; do
    postconf -P "nbfilter-notices/unix/$unused ="
done
for service in bounce defer trace; do
    postconf -P "$service/unix/cleanup_service_name = nbfilter-notices" "$service/unix/internal_mail_filter_classes = bounce"
done
