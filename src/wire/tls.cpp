#include "wire/tls.hpp"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include "base/error.hpp"

namespace drover {
namespace {

constexpr std::string_view key_identity = "drover";
constexpr std::size_t max_record_bytes = SSL3_RT_MAX_PLAIN_LENGTH;

// Unlike AES-GCM, it needs no new key however long a connection lasts.
constexpr const char* cipher_suite = "TLS_CHACHA20_POLY1305_SHA256";
constexpr std::array<unsigned char, 2> cipher_suite_id{0x13, 0x03};

void require_of_openssl(bool succeeded) {
    if (succeeded) return;
    const char* const reason = ::ERR_reason_error_string(::ERR_get_error());
    fail(ErrorKind::system, "cannot set up TLS: {}", reason != nullptr ? reason : "out of memory");
}

// OpenSSL takes an outside key as a session to resume.
SSL_SESSION* session_with_key(SSL* ssl) {
    const auto* const key = static_cast<const TlsKey*>(::SSL_get_ex_data(ssl, 0));
    SSL_SESSION* const session = ::SSL_SESSION_new();
    if (session != nullptr &&
        ::SSL_SESSION_set1_master_key(session, key->data(), key->size()) == 1 &&
        ::SSL_SESSION_set_cipher(session, ::SSL_CIPHER_find(ssl, cipher_suite_id.data())) == 1 &&
        ::SSL_SESSION_set_protocol_version(session, TLS1_3_VERSION) == 1) {
        return session;
    }
    ::SSL_SESSION_free(session);
    return nullptr;
}

int offer_key(SSL* ssl, const EVP_MD* /*digest*/, const unsigned char** identity,
              std::size_t* identity_bytes, SSL_SESSION** session) {
    *identity = reinterpret_cast<const unsigned char*>(key_identity.data());
    *identity_bytes = key_identity.size();
    *session = session_with_key(ssl);
    return *session != nullptr ? 1 : 0;
}

int find_key(SSL* ssl, const unsigned char* identity, std::size_t identity_bytes,
             SSL_SESSION** session) {
    const std::string_view named(reinterpret_cast<const char*>(identity), identity_bytes);
    *session = named == key_identity ? session_with_key(ssl) : nullptr;
    return *session != nullptr ? 1 : 0;
}

SSL_CTX* make_tls_context() {
    // The host's openssl.cnf is for the host's own build, and may name modules to load. And a
    // program that has loaded libdrmaa may exit while another thread is inside a call.
    require_of_openssl(
        ::OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CONFIG | OPENSSL_INIT_NO_ATEXIT, nullptr) == 1);
    std::unique_ptr<SSL_CTX, decltype(&::SSL_CTX_free)> context(::SSL_CTX_new(::TLS_method()),
                                                                ::SSL_CTX_free);
    SSL_CTX* const made = context.get();
    require_of_openssl(
        made != nullptr && SSL_CTX_set_min_proto_version(made, TLS1_3_VERSION) == 1 &&
        ::SSL_CTX_set_ciphersuites(made, cipher_suite) == 1 &&
        SSL_CTX_set1_groups_list(made, "X25519") == 1 && ::SSL_CTX_set_num_tickets(made, 0) == 1);
    SSL_CTX_set_session_cache_mode(made, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_mode(made, SSL_MODE_RELEASE_BUFFERS);
    ::SSL_CTX_clear_options(made, SSL_OP_ENABLE_MIDDLEBOX_COMPAT);
    ::SSL_CTX_set_psk_use_session_callback(made, offer_key);
    ::SSL_CTX_set_psk_find_session_callback(made, find_key);
    return context.release();
}

SSL_CTX* tls_context() {
    static SSL_CTX* const context = make_tls_context();
    return context;
}

}  // namespace

void TlsSession::Free::operator()(ssl_st* session) const {
    ::SSL_free(session);
}

TlsSession::TlsSession(Side side, const TlsKey& key) : key_(key), ssl_(::SSL_new(tls_context())) {
    SSL* const ssl = ssl_.get();
    require_of_openssl(ssl != nullptr);
    ::SSL_set0_rbio(ssl, ::BIO_new(::BIO_s_mem()));
    ::SSL_set0_wbio(ssl, ::BIO_new(::BIO_s_mem()));
    require_of_openssl(::SSL_get_rbio(ssl) != nullptr && ::SSL_get_wbio(ssl) != nullptr &&
                       ::SSL_set_ex_data(ssl, 0, &key_) == 1);
    if (side == Side::server) {
        ::SSL_set_accept_state(ssl);
    } else {
        // No authority is trusted, so a server that shows a certificate instead is refused.
        ::SSL_set_verify(ssl, SSL_VERIFY_PEER, nullptr);
        ::SSL_set_connect_state(ssl);
    }
}

TlsSession::~TlsSession() = default;

void TlsSession::feed(std::string_view input) {
    ::ERR_clear_error();
    std::size_t count = 0;
    require_of_openssl(input.empty() || ::BIO_write_ex(::SSL_get_rbio(ssl_.get()), input.data(),
                                                       input.size(), &count) == 1);
}

void TlsSession::drain(std::string& output) {
    BIO* const source = ::SSL_get_wbio(ssl_.get());
    const std::size_t pending_bytes = ::BIO_ctrl_pending(source);
    if (pending_bytes == 0) return;
    output.resize(output.size() + pending_bytes);
    std::size_t count = 0;
    ::BIO_read_ex(source, &output[output.size() - pending_bytes], pending_bytes, &count);
}

TlsSession::Handshake TlsSession::shake_hands(std::string_view input, std::string& output) {
    SSL* const ssl = ssl_.get();
    feed(input);
    const int result = ::SSL_do_handshake(ssl);
    const bool wants_more = result != 1 && ::SSL_get_error(ssl, result) == SSL_ERROR_WANT_READ;
    drain(output);
    const bool uses_key = ::SSL_session_reused(ssl) == 1;
    if (result == 1 && uses_key) return Handshake::done;
    return wants_more && (uses_key || ::SSL_is_server(ssl) == 0) ? Handshake::going_on
                                                                 : Handshake::failed;
}

void TlsSession::encrypt(std::string_view plain, std::string& output) {
    for (std::size_t count = 0; !plain.empty(); plain.remove_prefix(count)) {
        // It fails only in a session that has failed already, as the next read shows.
        if (::SSL_write_ex(ssl_.get(), plain.data(), std::min(plain.size(), max_record_bytes),
                           &count) != 1) {
            return;
        }
        drain(output);
    }
}

bool TlsSession::decrypt(std::string_view input, FrameReader& plain) {
    feed(input);
    std::array<char, max_record_bytes> record;
    std::size_t count = 0;
    while (::SSL_read_ex(ssl_.get(), record.data(), record.size(), &count) == 1) {
        plain.add({record.data(), count});
    }
    return ::SSL_get_error(ssl_.get(), 0) == SSL_ERROR_WANT_READ;
}

}  // namespace drover
