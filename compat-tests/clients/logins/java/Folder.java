import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;

/** The files that ../suite.ts describes. */
record Folder(String root) {
  String path(String name) {
    return Path.of(root, name).toString();
  }

  String text(String name) throws IOException {
    return Files.readString(Path.of(root, name));
  }
}
