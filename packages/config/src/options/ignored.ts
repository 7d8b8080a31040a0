const words = (text: string): string[] => text.trim().split(/\s+/);

/** Salt's options, as names or globs, that have no effect here, by the reason. One that a table declares is exempt. */
export const IGNORED_OPTIONS: Record<string, string[]> = {
  "they tune Salt's own machinery": words(`
    acceptance_wait_time_max auth_mode auth_safemode auth_tries cache_sreqs con_cache cython_enable dummy_pub
    enable_zip_modules file_buffer_size fileserver_interval fileserver_list_cache_time fileserver_verify_config
    git_pillar_global_lock git_pillar_provider git_pillar_verify_config gitfs_global_lock gitfs_provider
    gpg_cache* grains_cache* ipc_* key_cache loop_interval maintenance_interval master_stats*
    master_tries master_uri_format max_event_size max_open_files memcache_debug memcache_expire_seconds
    memcache_full_cleanup memcache_max_items minion_jid_queue_hwm minion_pillar_cache modules_max_memory multiprocessing
    *_niceness optimization_order pillar_cache* pillar_version ping_interval ping_on_rotate pub_hwm pub_ret
    publish_port publish_session random_reauth_delay recon_default recon_max recon_randomize request_channel_*
    resolve_dns_fallback restart_on_error retry_dns* return_retry_* roots_update_interval rotate_aes_key
    salt_cp_chunk_size serial sock_pool_size tcp_authentication_retries tcp_keepalive* tcp_master_* tcp_pub_port
    tcp_pull_port tcp_reconnect_backoff transport transport_opts unique_jid use_superseded
    verify_env worker_threads yaml_utf8 zmq_*`),
  'every message is already encrypted and authenticated': words(`
    drop_messages_signature_fail encryption_algorithm keysize master_pubkey_signature master_sign_key_name
    master_sign_pubkey master_use_pubkey_signature minion_sign_messages
    require_minion_sign_messages sign_pub_messages signing_algorithm signing_key_pass`),
  'verify_master_pubkey_sign checks each connection': words('always_verify_signature'),
  'only salt-key, an invitation, auto_accept, autosign_file and autosign_grains_dir accept a key': words(`
    autosign_timeout open_mode`),
  'logins go through pam, ldap or file, and get their rules from external_auth': words(`
    django_auth_* eauth_* keep_acl_in_token`),
  "a login's password is always checked": words('auth.ldap.anonymous auth.ldap.auth_by_group_membership_only'),
  'keys and sockets stay private, and other users need publisher_acl': words('client_acl_verify permissive_pki_access'),
  'Brine does not load that kind of extension': words('outputter_dirs queue_dirs render_dirs'),
  'Salt no longer reads them either': words('gitfs_env_blacklist gitfs_env_whitelist'),
  'Brine does not have that feature': words(`
    add_proxymodule_to_opts append_minionid_config_dirs archive_jobs
    beacons_before_connect bootstrap_delay cache cache_jobs cluster_id cluster_key_pass cluster_mode cluster_peers
    cluster_pki_dir color_theme detect_remote_minions discovery
    enable_lspci enable_ssh_minions enforce_mine_cache event_match_type
    event_return_queue* ext_job_cache fibre_channel_grains
    gpg_decrypt_must_succeed key_logfile
    grains_refresh_pre_exec hgfs_* http_connect_timeout http_max_body
    iscsi_grains job_cache_store_endtime log_datefmt* log_fmt_* log_granular_levels log_rotate_*
    master_id master_job_cache master_roots metadata_server_grains
    min_extra_mods mine_return_job minion_data_cache*
    minionfs_* multifunc_ordered nvme_grains order_masters output_file pass_dir pass_gnupghome
    pass_strict_fetch pass_to_ext_pillars pass_variable_prefix preserve_minion_cache proxy_always_alive
    proxy_deep_merge_pillar_in_opts proxy_keep_alive* proxy_merge_* proxy_mines_pillar
    range_server reactor reactor_* regen_thin
    rejected_retry remote_minions_port rest_timeout rest_tornado
    runner_returns s3fs_* schedule scheduler_before_connect show_timeout skip_grains snapper_states*
    source_address source_interface_name source_publish_port source_ret_port sqlite_queue_dir
    ssh_log_file ssh_merge_pillar ssh_scan_* ssh_use_home_key
    state_aggregate svnfs_* syndic_* thin_* thorium*
    update_restart_services update_url userdata_template win_gitrepos win_repo* winrepo_*`),
};
