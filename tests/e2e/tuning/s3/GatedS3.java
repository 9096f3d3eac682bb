import java.io.IOException;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.s3a.S3AFileSystem;

public class GatedS3 extends S3AFileSystem {
  @Override
  public boolean rename(Path from, Path to) throws IOException {
    Gate.passToPublish(to);
    return super.rename(from, to);
  }
}
