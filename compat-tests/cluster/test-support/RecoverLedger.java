import java.security.MessageDigest;
import java.util.Collections;
import java.util.HexFormat;
import org.apache.bookkeeper.client.BookKeeper;
import org.apache.bookkeeper.client.LedgerEntry;
import org.apache.bookkeeper.client.LedgerHandle;
import org.apache.bookkeeper.conf.ClientConfiguration;

/** Fences and closes a ledger with BookKeeper's own client, and prints its entry count, its length and a hash of it. */
public class RecoverLedger {
  public static void main(String[] args) throws Exception {
    try (BookKeeper client = new BookKeeper(new ClientConfiguration().setMetadataServiceUri(args[0]))) {
      LedgerHandle ledger = client.openLedger(Long.parseLong(args[1]), BookKeeper.DigestType.CRC32C, new byte[0]);
      MessageDigest hash = MessageDigest.getInstance("SHA-256");
      for (LedgerEntry entry : Collections.list(ledger.readEntries(0, ledger.getLastAddConfirmed()))) {
        hash.update(entry.getEntry());
      }
      long count = ledger.getLastAddConfirmed() + 1;
      System.out.println(count + " " + ledger.getLength() + " " + HexFormat.of().formatHex(hash.digest()));
    }
  }
}
