// A library that takes a little of its host's static TLS.

extern "C" long* own_word() {
  [[gnu::tls_model("initial-exec")]] static thread_local long word = 0;
  return &word;
}
