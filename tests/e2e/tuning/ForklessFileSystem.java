import java.io.FileNotFoundException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.util.Map;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.LocalFileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.RawLocalFileSystem;
import org.apache.hadoop.fs.permission.FsPermission;

/**
 * Hadoop's local file system without its child processes. pyspark ships no native Hadoop library,
 * so Hadoop runs chmod for every file that it creates and ls for every permission that it reads.
 */
public class ForklessFileSystem extends LocalFileSystem {
  public ForklessFileSystem() {
    super(new Raw());
  }

  @Override
  public boolean rename(Path from, Path to) throws IOException {
    Gate.passToPublish(to);
    return super.rename(from, to);
  }

  static class Raw extends RawLocalFileSystem {
    @Override
    public void setPermission(Path path, FsPermission permission) throws IOException {
      try {
        Files.setAttribute(pathToFile(path).toPath(), "unix:mode", (int) permission.toShort());
      } catch (NoSuchFileException gone) {
        throw new FileNotFoundException("File " + path + " does not exist");
      }
    }

    @Override
    public FileStatus getFileStatus(Path path) throws IOException {
      FileStatus lazy = super.getFileStatus(path);
      Map<String, Object> unix;
      try {
        unix = Files.readAttributes(pathToFile(path).toPath(), "unix:mode,owner,group");
      } catch (NoSuchFileException gone) {
        throw new FileNotFoundException("File " + path + " does not exist");
      }
      return new FileStatus(
          lazy.getLen(), lazy.isDirectory(), lazy.getReplication(), lazy.getBlockSize(),
          lazy.getModificationTime(), lazy.getAccessTime(),
          new FsPermission((short) ((int) unix.get("mode") & 01777)),
          unix.get("owner").toString(), unix.get("group").toString(), lazy.getPath());
    }
  }
}
